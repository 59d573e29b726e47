"""What follows a fit: intervals, the bootstrap and the test of fit."""
