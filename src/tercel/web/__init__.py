"""The jobs in a browser. The server keeps all the state and draws the page; a script relays it."""
