"""From the files of distributions to summaries of their modules."""
