"""Finding the matches of chronicles in a log."""
