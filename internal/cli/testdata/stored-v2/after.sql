INSERT INTO trips VALUES ('Rome', 'Oslo', 'Cork'), ('Cork', 'Bern', 'Rome');
