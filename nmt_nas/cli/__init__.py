"""From command lines, keywords, presets and flag files to settings; dispatch and error exits."""
