"""What every call does around its primitive: the device, `out=`, progress and the record."""
