"""The kinds of classifier. Each is one module, behind the interface in `kind.py`."""
