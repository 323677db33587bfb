"""Files and frames to one columnar log."""
