"""Loading and printing IR, diagnostics, and facts about types and targets."""
