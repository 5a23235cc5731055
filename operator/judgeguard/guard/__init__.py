"""A conversation and policies in, decisions out. It knows neither HTTP nor any API."""
