"""Where tracks meet: the shapes of switches and crossings, and the network's topology."""
