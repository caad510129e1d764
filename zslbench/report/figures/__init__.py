"""The figures of a report. Only this package imports matplotlib."""
