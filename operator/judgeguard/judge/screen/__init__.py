"""The screen: an embedding model and a linear head, which decide what they are sure of before the judge is asked."""
