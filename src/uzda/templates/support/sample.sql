-- A made-up shop. It is loaded into shop.db on first use.
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS plans (name TEXT PRIMARY KEY, price TEXT);
CREATE TABLE IF NOT EXISTS customers (id TEXT PRIMARY KEY, plan TEXT REFERENCES plans, overdue INTEGER);
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, total TEXT, status TEXT, placed TEXT);
CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_id TEXT UNIQUE, amount TEXT);
CREATE TABLE IF NOT EXISTS tickets (
    run TEXT PRIMARY KEY, customer TEXT, day TEXT, topic TEXT, priority TEXT, mood TEXT, language TEXT,
    order_id TEXT, amount TEXT
);

INSERT OR IGNORE INTO plans VALUES ('Basic', '0.00'), ('Plus', '5.00'), ('Pro', '12.00');
INSERT OR IGNORE INTO customers VALUES ('c-1', 'Basic', 0), ('c-2', 'Plus', 1);
INSERT OR IGNORE INTO orders VALUES
    ('A-16', 'c-1', 'kettle', '31.00', 'delivered', date('now', '-90 days')),
    ('A-17', 'c-1', 'desk lamp', '24.90', 'delivered', date('now', '-6 days')),
    ('A-18', 'c-1', 'office chair', '189.00', 'delivered', date('now', '-5 days')),
    ('A-20', 'c-1', 'keyboard', '50.00', 'shipped', date('now', '-1 days')),
    ('B-41', 'c-2', 'headphones', '79.00', 'shipped', date('now', '-2 days'));
INSERT OR IGNORE INTO tickets VALUES
    ('sample', 'c-1', date('now', '-85 days'), 'tracking', 'normal', 'calm', 'en', 'A-16', NULL);
PRAGMA user_version = 1;
COMMIT;
