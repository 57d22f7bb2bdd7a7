"""A made-up project with a month of history, for showing, testing and timing the dashboard."""
