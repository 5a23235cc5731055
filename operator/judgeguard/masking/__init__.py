"""The action Mask. It edits requests and replies before any other policy reads them."""
