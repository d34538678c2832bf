"""The parts of tools/bench. Each section is a function from a Plan to a Section of results."""
