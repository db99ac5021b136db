-- +goose Up

-- A user is disabled and never deleted, so a name in the books always means one person.
CREATE TABLE users (
    id            uuid PRIMARY KEY,
    name          text COLLATE "C" NOT NULL CONSTRAINT users_name UNIQUE,
    role          text NOT NULL,
    -- Empty until an invitation is accepted.
    password_hash text NOT NULL DEFAULT '',
    disabled      boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL DEFAULT now(),
    logged_in_at  timestamptz
);

-- The one-time link with which a user chooses a password.
CREATE TABLE invitations (
    user_id    uuid PRIMARY KEY REFERENCES users,
    hash       bytea NOT NULL UNIQUE,
    expires_at timestamptz NOT NULL
);

CREATE TABLE sessions (
    id         uuid PRIMARY KEY,
    user_id    uuid  NOT NULL REFERENCES users,
    hash       bytea NOT NULL UNIQUE,
    address    text  NOT NULL,
    browser    text  NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    seen_at    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX sessions_of_user ON sessions (user_id);

-- Each try at a password moves paid_until forward. While it is too far ahead, tries are refused.
CREATE TABLE login_debts (
    debtor     uuid PRIMARY KEY,
    paid_until timestamptz NOT NULL
);
CREATE INDEX login_debts_by_end ON login_debts (paid_until);

-- Who changed what. A row is written before its change, and confirmed after it.
CREATE TABLE changes (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at        timestamptz NOT NULL DEFAULT now(),
    actor     text NOT NULL,
    action    text NOT NULL,
    target    text NOT NULL,
    detail    text NOT NULL,
    confirmed boolean NOT NULL DEFAULT false
);
CREATE INDEX changes_of_actor ON changes (actor, id);
CREATE INDEX changes_of_action ON changes (action, id);
