"""One module for each command. Each joins the layers below, and prints nothing."""
