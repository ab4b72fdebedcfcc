"""The formats whose records name their schema in a Schema Registry. `codec_of` loads what needs the extra."""
