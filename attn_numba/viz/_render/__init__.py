"""The look of every output: HTML, source listings and figures."""
