"""Runs Python plugins for understudy. Start reading at `server.serve`."""
