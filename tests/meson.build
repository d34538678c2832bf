# The libcheck unit tests.
