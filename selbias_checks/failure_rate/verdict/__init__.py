"""From the figures of a result and its limits to a verdict. It loads no numerical library, and fits nothing."""
