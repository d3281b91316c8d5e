"""Choose, explain and measure, giving the one audit result."""
