"""Methods that divide the rows into k clusters directly."""
