-- +goose Up

INSERT INTO reconcile.rules (name, threshold, severity, action) VALUES
    ('restore',           500, 'critical', 'review'),
    ('stuck_credentials', 600, 'warning',  'review');
