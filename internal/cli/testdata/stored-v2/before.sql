INSERT INTO trips VALUES ('Oslo', 'Cork', 'Rome');
