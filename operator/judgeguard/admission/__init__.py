"""The webhooks: which resources and pods are let in."""
