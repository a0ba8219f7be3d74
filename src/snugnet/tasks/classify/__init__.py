"""Shrinking a ResNet classifier in depth, width and resolution."""
