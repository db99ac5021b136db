-- +goose Up

INSERT INTO reconcile.rules (name, threshold, severity, action) VALUES
    ('cash_shortfall', 0,  'warning', 'review'),
    ('cash_bag',       0,  'warning', 'review'),
    ('dex_audit',      0,  'warning', 'review'),
    ('machine_silent', 3,  'warning', 'alert'),
    ('clock_skew',     15, 'warning', 'alert'),
    ('machine_warm',   8,  'warning', 'alert'),
    ('bad_messages',   10, 'warning', 'alert');
