"""Widgets that any screen can use. A screen's own widgets live beside it."""
