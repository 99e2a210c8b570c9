"""What is assumed of the outcomes that were never seen. `base.OutcomeModel` is the interface."""
