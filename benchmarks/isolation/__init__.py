"""What one session, socket or request at the limits costs the others."""
