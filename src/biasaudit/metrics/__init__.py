"""Pure functions on arrays. An undefined value is NaN here, and null once it is stored."""
