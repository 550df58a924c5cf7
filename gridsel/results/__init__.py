"""What a result holds, and what it says of itself."""
