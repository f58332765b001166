"""Evidence from further away: messages that spread from a query over the facts near it."""
