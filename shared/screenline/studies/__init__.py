"""Studies as data: their definitions, and the checks and rules that they drive."""
