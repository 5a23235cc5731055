"""The resources and the digest, as pydantic models. Imports nothing else of ours."""
