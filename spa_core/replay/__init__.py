"""The engine behind the main screen: a cursor over background runs, and events typed into them."""
