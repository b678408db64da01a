"""What `uqdyn rom` and `uqdyn forecast` write."""
