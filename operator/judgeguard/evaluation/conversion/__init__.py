"""What `judgeguard cases` does: a team's own labelled files, turned into cases."""
