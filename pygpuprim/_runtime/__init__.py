"""Devices, settings and streams."""
