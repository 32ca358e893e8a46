-- When a token was last minted for it, in microseconds since 1970. The lives themselves are in `definitions`.
ALTER TABLE commands ADD COLUMN started INTEGER NOT NULL DEFAULT 0;
