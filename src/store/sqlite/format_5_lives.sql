-- When the command's last token was minted, in microseconds since 1970. Incarnations are in `definitions`.
ALTER TABLE commands ADD COLUMN started INTEGER NOT NULL DEFAULT 0;
