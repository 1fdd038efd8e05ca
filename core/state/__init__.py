"""How state is declared, stored and upgraded."""
