CREATE SCHEMA sluice_8d9001d32c6a703d;
CREATE TABLE sluice_8d9001d32c6a703d.facts (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE sluice_8d9001d32c6a703d.lengths (
    target text NOT NULL,
    task text NOT NULL,
    recent text NOT NULL
);
CREATE TABLE sluice_8d9001d32c6a703d.members (
    number integer NOT NULL,
    run integer NOT NULL
);
CREATE TABLE sluice_8d9001d32c6a703d.orders (
    run integer NOT NULL,
    job text NOT NULL,
    keys text NOT NULL,
    policy_id text NOT NULL,
    flaky text NOT NULL
);
CREATE TABLE sluice_8d9001d32c6a703d.results (
    run integer NOT NULL,
    task text NOT NULL,
    key text,
    state text NOT NULL,
    started double precision NOT NULL,
    ended double precision NOT NULL,
    secs double precision NOT NULL,
    exit_code bigint,
    timed_out integer NOT NULL,
    overlapped integer NOT NULL,
    flaked integer NOT NULL,
    tail text NOT NULL
);
CREATE TABLE sluice_8d9001d32c6a703d.runs (
    id integer NOT NULL,
    target text NOT NULL,
    "check" integer,
    base text NOT NULL,
    chain text NOT NULL,
    commit text NOT NULL,
    key text NOT NULL,
    purpose text NOT NULL,
    trial integer NOT NULL,
    alone integer NOT NULL,
    timeout double precision NOT NULL,
    length double precision,
    host text NOT NULL,
    worker text NOT NULL,
    assigned double precision NOT NULL,
    started double precision,
    tasks text,
    cancelled integer NOT NULL,
    ended double precision,
    how text,
    reason text NOT NULL,
    cpu_secs double precision NOT NULL,
    cleared integer NOT NULL
);
CREATE TABLE sluice_8d9001d32c6a703d.sharing (
    policy_id text NOT NULL,
    host text NOT NULL,
    task text NOT NULL,
    state text NOT NULL,
    since double precision NOT NULL
);
CREATE TABLE sluice_8d9001d32c6a703d.submissions (
    number integer NOT NULL,
    target text NOT NULL,
    branch text NOT NULL,
    commit text NOT NULL,
    agent text NOT NULL,
    host text NOT NULL,
    submitted double precision NOT NULL,
    remote text,
    session text,
    worktree text,
    after integer,
    first integer NOT NULL,
    new_policy integer NOT NULL,
    state text NOT NULL,
    why text,
    length double precision,
    ended double precision,
    landed_on text,
    landed_as text,
    run integer,
    failure text,
    conflict text
);
CREATE TABLE sluice_8d9001d32c6a703d.targets (
    name text NOT NULL,
    tip text,
    remote text,
    paused integer NOT NULL,
    hold text,
    serial text NOT NULL,
    batch integer NOT NULL,
    slots integer NOT NULL,
    landing text
);
CREATE TABLE sluice_8d9001d32c6a703d.workers (
    id text NOT NULL,
    host text NOT NULL,
    slots integer NOT NULL,
    cores integer NOT NULL,
    expires double precision NOT NULL
);
INSERT INTO sluice_8d9001d32c6a703d.facts VALUES ('version', '1');
INSERT INTO sluice_8d9001d32c6a703d.lengths VALUES ('main', '', '[0.177, 0.304, 0.254]');
INSERT INTO sluice_8d9001d32c6a703d.lengths VALUES ('main', 'setup', '[0.136, 0.228, 0.156, 0.251, 0.178, 0.172, 0.284]');
INSERT INTO sluice_8d9001d32c6a703d.lengths VALUES ('main', 'lint', '[0.011, 0.02, 0.018, 0.032, 0.005, 0.011]');
INSERT INTO sluice_8d9001d32c6a703d.lengths VALUES ('main', 'unit', '[0.026, 0.019, 0.029, 0.028, 3.034]');
INSERT INTO sluice_8d9001d32c6a703d.members VALUES (-1, 1);
INSERT INTO sluice_8d9001d32c6a703d.members VALUES (2, 2);
INSERT INTO sluice_8d9001d32c6a703d.members VALUES (6, 4);
INSERT INTO sluice_8d9001d32c6a703d.members VALUES (7, 5);
INSERT INTO sluice_8d9001d32c6a703d.members VALUES (8, 6);
INSERT INTO sluice_8d9001d32c6a703d.members VALUES (8, 7);
INSERT INTO sluice_8d9001d32c6a703d.members VALUES (9, 7);
INSERT INTO sluice_8d9001d32c6a703d.orders VALUES (6, '{"common_dir": "", "commit": "645c0347dfb180d0cbecff57e476702b10f221fd", "base": "ed2329af6cece3aad89c372f0194a8bf51f8b8a8", "policy": "[tasks.lint]\nrun = \"echo tidy\"\n\n[tasks.unit]\nrun = \"sh unit.sh\"\nafter = [\"lint\"]\n\n[branches.main]\nremote = \"origin\"\n", "timeout": 3600, "only": ["lint", "unit"], "passed": [], "order": ["lint", "unit"], "fresh": false, "log_limit": 1073741824}', '{}', '1f0c40208dfe46988be9b58d93ef394ffeed2690', '[]');
INSERT INTO sluice_8d9001d32c6a703d.orders VALUES (7, '{"common_dir": "", "commit": "56bfd02bbb1161a245c1626be528597992864e5f", "base": "ed2329af6cece3aad89c372f0194a8bf51f8b8a8", "policy": "[tasks.lint]\nrun = \"echo tidy\"\n\n[tasks.unit]\nrun = \"sh unit.sh\"\nafter = [\"lint\"]\n\n[branches.main]\nremote = \"origin\"\n", "timeout": 3600, "only": ["lint", "unit"], "passed": [], "order": ["lint", "unit"], "fresh": false, "log_limit": 1073741824}', '{}', '1f0c40208dfe46988be9b58d93ef394ffeed2690', '[]');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (1, 'setup', NULL, 'passed', 1799082072.580816, 1799082072.765651, 0.135866112000258, NULL, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (1, 'lint', '7ef554304683ba2a0c43e72ac847649e', 'passed', 1799082072.7170303, 1799082072.765651, 0.010930703999747493, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (1, 'unit', '3501231c833b855ba28ebf7bcce29929', 'passed', 1799082072.728337, 1799082072.842366, 0.026131347000045935, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (2, 'setup', NULL, 'passed', 1799082077.083852, 1799082077.338754, 0.2281447999998818, NULL, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (2, 'lint', '52054f8ddeb263f11ae11b4e47bdc1f1', 'passed', 1799082077.315481, 1799082077.421469, 0.019740316000024904, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (2, 'unit', 'f63679074323daff3c3c2ae96f1ec914', 'failed', 1799082077.3508232, 1799082077.421469, 0.032245621999663854, 1, 0, 0, 0, 'fails.txt:broken');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (3, 'setup', NULL, 'passed', 1799082077.644421, 1799082077.842739, 0.1556264280002324, NULL, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (3, 'unit', 'cfd6989501402180816ff17f80a66f7e', 'passed', 1799082077.8004332, 1799082077.842739, 0.0194389329999467, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (4, 'setup', NULL, 'passed', 1799082093.642852, 1799082093.934554, 0.25073992000034195, NULL, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (4, 'lint', '4ae2b7abaea7bb5c3012edca015eca14', 'passed', 1799082093.8940458, 1799082093.934554, 0.018377560000317317, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (4, 'unit', 'bca57161ed088e014a100c52b416a315', 'passed', 1799082093.912909, 1799082094.04733, 0.028902025000206777, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (5, 'setup', NULL, 'passed', 1799082095.937698, 1799082096.137418, 0.17831403099989984, NULL, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (5, 'lint', '283de7c6ce348905a5f0f8a0c767fdf5', 'passed', 1799082096.116545, 1799082096.212296, 0.032031166999786365, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (5, 'unit', '0b3f744319e10740f32e768103301ee1', 'passed', 1799082096.1556528, 1799082096.212296, 0.028006471000026067, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (6, 'setup', NULL, 'passed', 1799082098.308959, 1799082098.497748, 0.17215866400010782, NULL, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (6, 'lint', 'a7bc777662c7cece2e43ff2e2bd00fc6', 'passed', 1799082098.4817052, 1799082098.497748, 0.0046350459997483995, 0, 0, 0, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (7, 'setup', NULL, 'passed', 1799082100.764023, 1799082101.074773, 0.28378503300018565, NULL, 0, 1, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (7, 'lint', '291a244009d26d3af32083db1374b140', 'passed', 1799082101.0481699, 1799082101.118656, 0.010907419999966805, 0, 0, 1, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.results VALUES (6, 'unit', '797d157748b150ccc7ebf81ea2ed22f7', 'passed', 1799082098.4907477, 1799082101.530425, 3.033996933999788, 0, 0, 1, 0, '');
INSERT INTO sluice_8d9001d32c6a703d.runs VALUES (1, 'main', -1, 'f2ecd27ad680df703267a3c2bdb9ab711d113239', '[[-1, "744dfa9ce77a3c0514ec3490d33675381cdeb49b"]]', '744dfa9ce77a3c0514ec3490d33675381cdeb49b', 'dd9ceb71549c0e261cd3a67f4afa391f', 'gate', 0, 0, 3600, NULL, 'build-1', 'build-1:@CLONE@', 1799082072.329865, 1799082072.580816, '["lint", "unit"]', 0, 1799082072.842366, 'finished', '', 0.024499999999999997, 1);
INSERT INTO sluice_8d9001d32c6a703d.runs VALUES (2, 'main', NULL, '670b886831f187d8661f98a3c0553a907c504671', '[[2, "3bed568729fb27b685e500f2a1f9f6db16f4095d"]]', '3bed568729fb27b685e500f2a1f9f6db16f4095d', 'eabc08465a0c8e7f512c1ac56f7232f2', 'gate', 0, 0, 3600, 0.17300000000000001, 'build-1', 'build-1:@CLONE@', 1799082076.826407, 1799082077.083852, '["lint", "unit"]', 0, 1799082077.421469, 'finished', '', 0.032172, 1);
INSERT INTO sluice_8d9001d32c6a703d.runs VALUES (3, 'main', NULL, '670b886831f187d8661f98a3c0553a907c504671', '[]', '670b886831f187d8661f98a3c0553a907c504671', 'afa1b5ad6a63ecb85af218e8175a0552', 'control', 0, 0, 3600, 0.208, 'build-1', 'build-1:@CLONE@', 1799082077.47452, 1799082077.644421, '["unit"]', 0, 1799082077.963604, 'finished', '', 0.026647, 1);
INSERT INTO sluice_8d9001d32c6a703d.runs VALUES (4, 'main', NULL, '670b886831f187d8661f98a3c0553a907c504671', '[[6, "44aeee81a5969be3f80f181bbd55b159c6ba8738"]]', '44aeee81a5969be3f80f181bbd55b159c6ba8738', 'd3ac8ca356653101d103743fe60eb940', 'gate', 0, 0, 3600, 0.21133333333333335, 'build-1', 'build-1:@CLONE@', 1799082093.406537, 1799082093.642852, '["lint", "unit"]', 0, 1799082094.04733, 'finished', '', 0.032468, 1);
INSERT INTO sluice_8d9001d32c6a703d.runs VALUES (5, 'main', NULL, '44aeee81a5969be3f80f181bbd55b159c6ba8738', '[[7, "ed2329af6cece3aad89c372f0194a8bf51f8b8a8"]]', 'ed2329af6cece3aad89c372f0194a8bf51f8b8a8', 'cb54e709bde6ddecddc859e07465fc60', 'gate', 0, 0, 3600, 0.23375, 'build-1', 'build-1:@CLONE@', 1799082095.754452, 1799082095.937698, '["lint", "unit"]', 0, 1799082096.212296, 'finished', '', 0.027989999999999998, 1);
INSERT INTO sluice_8d9001d32c6a703d.runs VALUES (6, 'main', NULL, 'ed2329af6cece3aad89c372f0194a8bf51f8b8a8', '[[8, "645c0347dfb180d0cbecff57e476702b10f221fd"]]', '645c0347dfb180d0cbecff57e476702b10f221fd', '63e5abfe58e23227d2b6f35fcfab258f', 'gate', 0, 0, 3600, 0.2330833333333333, 'build-1', 'build-1:@CLONE@', 1799082098.071522, 1799082098.308959, '["lint", "unit"]', 0, NULL, NULL, '', 0, 0);
INSERT INTO sluice_8d9001d32c6a703d.runs VALUES (7, 'main', NULL, 'ed2329af6cece3aad89c372f0194a8bf51f8b8a8', '[[8, "645c0347dfb180d0cbecff57e476702b10f221fd"], [9, "56bfd02bbb1161a245c1626be528597992864e5f"]]', '56bfd02bbb1161a245c1626be528597992864e5f', 'a40b20ff12d157e0e1be40b1dc3ae0bb', 'gate', 0, 0, 3600, 0.22533333333333333, 'build-1', 'build-1:@CLONE@', 1799082100.413306, 1799082100.764023, '["lint", "unit"]', 0, NULL, NULL, '', 0, 0);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (11, 'main', 'doomed', '1b2a0c81c4e2cb47e8c0af9845a922a3edc23cb1', 'claude', 'build-1', 1799082105.161094, 'origin', 's1', '@ROOT@/repo', NULL, 0, 0, 'queued', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (-1, 'main', 'lands', '30e82134a9bf88ba5c17387dc5658666706382b8', 'claude', 'build-1', 1799082072.038627, 'origin', 's1', '@ROOT@/repo-lands', NULL, 0, 0, 'passed', NULL, NULL, 1799082072.867704, NULL, NULL, 1, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (1, 'main', 'lands', '30e82134a9bf88ba5c17387dc5658666706382b8', 'claude', 'build-1', 1799082074.056906, 'origin', 's1', '@ROOT@/repo-lands', NULL, 0, 0, 'landed', NULL, NULL, 1799082074.574678, 'f2ecd27ad680df703267a3c2bdb9ab711d113239', '670b886831f187d8661f98a3c0553a907c504671', 1, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (2, 'main', 'fails', '7e09d06e81e8b25bf4245d45c2abe2df96af2a35', 'claude', 'build-1', 1799082076.610685, 'origin', 's1', '@ROOT@/repo-fails', NULL, 0, 0, 'failed', NULL, NULL, 1799082077.958591, NULL, NULL, 2, '{"cause": "submission", "task": "unit", "tail": "fails.txt:broken", "ahead": [], "timed_out": false, "parent": null, "control": 3, "policy": null}', NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (4, 'main', 'withdrawn', '2f5c4d8a62573fa11a19d1544250624ac0aebe81', 'claude', 'build-1', 1799082084.153492, 'origin', 's1', '@ROOT@/repo', NULL, 0, 0, 'withdrawn', NULL, NULL, 1799082086.784646, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (5, 'main', 'replaced', '2f035c81e30d9460fdca952a47aa83472464503c', 'claude', 'build-1', 1799082085.659725, 'origin', 's1', '@ROOT@/repo', NULL, 0, 0, 'withdrawn', 'replaced by #6', NULL, 1799082088.963242, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (3, 'main', 'conflicts', 'f889c1fa6af319a099a74e2741a76142b78aea23', 'claude', 'build-1', 1799082082.938689, 'origin', 's1', '@ROOT@/repo', NULL, 0, 0, 'conflict', NULL, NULL, 1799082093.23496, NULL, NULL, NULL, NULL, '{"paths": ["price.txt"], "others": [1]}');
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (6, 'main', 'replaced', '8ad081368fd69f08ed78ed9c20226a608d1aa802', 'claude', 'build-1', 1799082088.953599, 'origin', 's1', '@ROOT@/repo-replaced', NULL, 0, 0, 'landed', NULL, 0.23158333333333334, 1799082094.369707, '670b886831f187d8661f98a3c0553a907c504671', '44aeee81a5969be3f80f181bbd55b159c6ba8738', 4, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (7, 'main', 'by-hand', 'f0d580160df3539eebc87810eb6fa1a98a6e194b', 'ada', 'build-1', 1799082095.621386, 'origin', NULL, '@ROOT@/repo-by-hand', NULL, 0, 0, 'landed', NULL, 0.22833333333333333, 1799082096.511793, '44aeee81a5969be3f80f181bbd55b159c6ba8738', 'ed2329af6cece3aad89c372f0194a8bf51f8b8a8', 5, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (9, 'main', 'running', '41dd01a20a8d54c913ea07b26ede45b74e7553a6', 'claude', 'build-1', 1799082100.116378, 'origin', 's1', '@ROOT@/repo', NULL, 0, 0, 'testing', NULL, 0.2375, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (8, 'main', 'landing', '8ea1739c99b1bded5ee5146d0f354cf3da5b2ded', 'claude', 'build-1', 1799082097.90665, 'origin', 's1', '@ROOT@/repo', NULL, 0, 0, 'passed', NULL, 0.2375, NULL, NULL, NULL, 6, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.submissions VALUES (10, 'main', 'stacked', '58a010bb239552433372e9264f9ad9425841422a', 'claude', 'build-1', 1799082103.514674, 'origin', 's1', '@ROOT@/repo', 9, 0, 0, 'waiting', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sluice_8d9001d32c6a703d.targets VALUES ('main', 'ed2329af6cece3aad89c372f0194a8bf51f8b8a8', 'origin', 0, NULL, '[]', 64, 4, '{"base": "ed2329af6cece3aad89c372f0194a8bf51f8b8a8", "chain": [[8, "645c0347dfb180d0cbecff57e476702b10f221fd"]]}');
INSERT INTO sluice_8d9001d32c6a703d.workers VALUES ('build-1:@CLONE@', 'build-1', 4, 2, 1799082130.60681);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.lengths
    ADD CONSTRAINT lengths_pkey PRIMARY KEY (target, task);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (number, run);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (run);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (run, task);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.sharing
    ADD CONSTRAINT sharing_pkey PRIMARY KEY (policy_id, host, task);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.submissions
    ADD CONSTRAINT submissions_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.targets
    ADD CONSTRAINT targets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY sluice_8d9001d32c6a703d.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX results_by_end ON sluice_8d9001d32c6a703d.results USING btree (ended);
CREATE INDEX results_by_key ON sluice_8d9001d32c6a703d.results USING btree (key);
CREATE INDEX runs_by_commit ON sluice_8d9001d32c6a703d.runs USING btree (commit);
CREATE INDEX runs_by_end ON sluice_8d9001d32c6a703d.runs USING btree (ended);
CREATE INDEX runs_by_key ON sluice_8d9001d32c6a703d.runs USING btree (key);
CREATE INDEX runs_by_worker ON sluice_8d9001d32c6a703d.runs USING btree (worker, cleared);
CREATE INDEX submissions_by_branch ON sluice_8d9001d32c6a703d.submissions USING btree (branch, number);
CREATE INDEX submissions_by_commit ON sluice_8d9001d32c6a703d.submissions USING btree (commit);
CREATE INDEX submissions_by_end ON sluice_8d9001d32c6a703d.submissions USING btree (ended);
CREATE INDEX submissions_by_session ON sluice_8d9001d32c6a703d.submissions USING btree (session, submitted);
CREATE INDEX submissions_by_target ON sluice_8d9001d32c6a703d.submissions USING btree (target, ended);
