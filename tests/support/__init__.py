"""What the end-to-end tests stand on. The fixtures that hand it out are in conftest.py."""
