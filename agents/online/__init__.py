"""Online portfolio selection: rules that update once a bar, from the first bar of the data."""

NAMES = {"eg": ".online.winners:EG", "ons": ".online.winners:ONS"}
