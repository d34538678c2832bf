# The walcap executable.
