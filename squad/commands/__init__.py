"""One thin file a command. Each imports TensorFlow only after its flags have been checked."""
