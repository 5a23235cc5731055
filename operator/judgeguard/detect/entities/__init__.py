"""One module for each entity. Its `FINDERS` search text in the spelling PLAIN."""
