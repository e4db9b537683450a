"""What is predicted. Each target is one module, behind the interface in `target.py`."""
