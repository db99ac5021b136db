-- +goose Up

INSERT INTO reconcile.rules (name, threshold, severity, action) VALUES
    ('statement',      500,    'critical', 'repair'),
    ('statement_late', 129600, 'warning',  'review');
