def codes(result, level=None) -> set[str]:
    return {finding.code for finding in result.findings if level in (None, finding.level)}
