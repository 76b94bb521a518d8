"""The answers to requests, a module for each topic. The manager loads them all."""
