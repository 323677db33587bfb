"""Everything that CP-SAT does: checking, tightening and explaining."""
