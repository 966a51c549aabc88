"""The study, from a file to a folder of labels, tables, figures, a report and a model."""
